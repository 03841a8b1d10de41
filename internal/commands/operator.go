package commands

type operatorCommands struct{}
