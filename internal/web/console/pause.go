package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

// pauseTarget reads the field "what", which is an item's id or a source's name, and puts it in words.
func (c *console) pauseTarget(v *visit) (target action.PauseTarget, name string, rules *catalog.Rules, err error) {
	if rules, err = c.Store.Rules(v.r.Context()); err != nil {
		return target, "", nil, err
	}
	if target.ItemID, _ = strconv.ParseInt(v.value("what"), 10, 64); rules.Source(v.value("what")) != nil || target.ItemID == 0 {
		target = action.PauseTarget{Source: v.value("what")}
	}
	if item := rules.Item(target.ItemID); item != nil {
		return target, fmt.Sprintf("%s, %s", target, grants.Quote(item.Name)), rules, nil
	}
	return target, target.String(), rules, nil
}

func (c *console) pauseForm(v *visit) (form, error) {
	target, name, rules, err := c.pauseTarget(v)
	if err != nil {
		return form{}, err
	}
	what := field{Name: "what", Label: "What to pause", Hint: "An item is also held where it comes in a bundle or as a reward."}
	for _, source := range slices.Concat(catalog.BuiltInSources(), rules.Catalog.Sources) {
		what.Options = append(what.Options, option{source.Name, "All of the source " + source.Name})
	}
	for _, item := range rules.Catalog.Items {
		what.Options = append(what.Options, option{fmt.Sprint(item.ID), fmt.Sprintf("Item %d: %s", item.ID, item.Name)})
	}
	return form{
		Title: "Pause", About: "A pause holds on every replica at once, and loses nothing.", Button: "Pause", Fields: []field{what},
		Preview: func(context.Context) ([]string, error) {
			return []string{"This pauses " + name + ".", sentence(operate.WhilePaused(target))}, nil
		},
		Act: func(ctx context.Context, by action.Operator) (outcome, error) {
			changed, err := admin.Pause(ctx, c.Store, by, target)
			return switched(changed, "Paused "+name+".", "No change: "+name+" was paused already."), err
		},
	}, nil
}

func (c *console) resumeForm(v *visit) (form, error) {
	target, name, _, err := c.pauseTarget(v)
	return form{
		Title: "Resume", About: "This resumes " + name + ". The workers then settle what the pause has parked.", Button: "Resume",
		Fields: []field{{Name: "what"}},
		Act: func(ctx context.Context, by action.Operator) (outcome, error) {
			changed, err := admin.Resume(ctx, c.Store, by, target)
			return switched(changed, "Resumed "+name+".", "No change: "+name+" was not paused."), err
		},
	}, err
}

func switched(changed []action.PauseTarget, done, already string) outcome {
	if len(changed) == 0 {
		return outcome{Lines: []string{already}, Warning: true}
	}
	return outcome{Lines: []string{done}}
}
