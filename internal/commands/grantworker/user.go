package grantworker

// userCommands answer a user's requests about their own data.
type userCommands struct {
	Export exportCommand `cmd:"" help:"Print everything that is held about a user, as JSON."`
	Erase  eraseCommand  `cmd:"" help:"Take a user's id and names out of the database, for good."`
}
