package commands

type auditCommands struct{}
