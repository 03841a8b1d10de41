package grantworker

// userCommands answer a user's requests about their own data.
type userCommands struct{}
