package console

import (
	"net/http"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

type userPage struct {
	report.Profile
	History history
	Unknown bool
}

func (c *console) user(v *visit) (err error) {
	var p userPage
	uid := v.r.FormValue("uid")
	if err := grants.CheckID("the user's id", uid); err != nil {
		return store.RequestError(err.Error())
	}
	if p.Profile, err = report.ReadProfile(v.r.Context(), c.Store, uid); err != nil {
		return err
	}
	if p.History, err = c.readHistory(v, report.TimelineQuery{UID: uid}, "uid"); err != nil {
		return err
	}
	p.Unknown = p.Erasure == nil && p.Name == "" && p.LikedMessages == 0 && p.History.Clear == "" && len(p.History.Entries) == 0
	return v.show(http.StatusOK, "user", "User "+uid, p)
}
