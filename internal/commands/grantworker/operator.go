package grantworker

import (
	"os"
	"os/user"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/action"
)

type operatorCommands struct {
	Catalog   catalogCommands  `cmd:"" help:"Check, apply or show the catalog."`
	Status    statusCommand    `cmd:"" help:"Show lag, parked events, pauses, stock and the outbox."`
	Explain   explainCommand   `cmd:"" help:"Tell the story of an order, a user or a message."`
	Parked    parkedCommands   `cmd:"" help:"List, show, retry or discard parked events."`
	Pause     pauseCommand     `cmd:"" help:"Park the events of a source or an item, on all replicas."`
	Resume    resumeCommand    `cmd:"" help:"End a pause, so that its events go on."`
	Revoke    revokeCommand    `cmd:"" help:"Take back an order, a whole campaign, or one user's grant of it."`
	Reinstate reinstateCommand `cmd:"" help:"Undo an order's refunds and revocations, or decide refused orders again."`
	Give      giveCommand      `cmd:"" help:"Give a user an item, once for each --id."`
	Take      takeCommand      `cmd:"" help:"Take an item from a user, once for each --id."`
	Report    reportCommand    `cmd:"" help:"Add up the units granted, taken back, spent, expired and outstanding."`
	Campaign  campaignCommands `cmd:"" help:"Show how far campaigns have come, and who got them."`
	User      userCommands     `cmd:"" help:"Export or erase everything that is held about a user."`
	Adopt     adoptCommand     `cmd:"" help:"Bind this database and these streams to each other, for a deliberate move."`
}

// jsonFlag is the flag of the commands that report.
type jsonFlag struct {
	JSON bool `help:"Print the report as JSON."`
}

// byFlag is the flag of the commands whose use is recorded.
type byFlag struct {
	By string `placeholder:"NAME" help:"Who is doing this, for the record. The default is your user name."`
}

func (a byFlag) operator(note string) action.Operator {
	if a.By != "" {
		return action.Operator{Name: a.By, Note: note}
	}
	if u, err := user.Current(); err == nil && u.Username != "" {
		return action.Operator{Name: u.Username, Note: note}
	}
	// A container's user often has no name.
	return action.Operator{Name: "uid " + strconv.Itoa(os.Getuid()), Note: note}
}

// correctionFlags are the flags of the commands that change backpacks.
type correctionFlags struct {
	Reason string `required:"" placeholder:"TEXT" help:"Why, for the record."`
	Yes    bool   `help:"Do it. Without this, the command only shows what it would do."`
	byFlag
	jsonFlag
}

// did begins a sentence: "Gave" for a real run, and "Would give" for a preview.
func (c correctionFlags) did(verb, past string) string {
	if c.Yes {
		return past
	}
	return "Would " + verb
}

func (c correctionFlags) endPreview(env *cli.Env) {
	if !c.JSON && !c.Yes {
		env.Linef("Nothing was changed. Add --yes to do it.")
	}
}

// progress returns a function that notes how many are done, every few seconds.
func progress(env *cli.Env, noun string) func(done int64) {
	sometimes := rate.Sometimes{Interval: 5 * time.Second}
	sometimes.Do(func() {}) // so that a short run prints none
	return func(done int64) { sometimes.Do(func() { env.Notef("%s so far", operate.Count(done, noun)) }) }
}
