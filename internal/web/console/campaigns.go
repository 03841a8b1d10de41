package console

import (
	"io"
	"mime"
	"net/http"

	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

// campaign is a campaign with its counts, in the order in which its bar shows them.
type campaign struct {
	report.Campaign
	Shares []share
}

// share has its place in the bar in percent.
type share struct {
	Name, Tone string
	Events     int64
	X, Width   float64
}

type campaignsPage struct {
	Campaigns     []campaign
	StreamProblem string
	Recipients    []report.Recipient
	// From is the uid at which the recipients start, and Next leads to further ones.
	From, Next string
}

func (c *console) readCampaigns(v *visit, only string) (campaignsPage, error) {
	found, err := operate.ReadCampaigns(v.r.Context(), c.Store, c.JetStream, c.Namespace, only)
	p := campaignsPage{StreamProblem: found.StreamProblem}
	for _, one := range found.Campaigns {
		shares := []share{
			{Name: "Granted", Tone: "good", Events: one.Granted}, {Name: "Revoked", Tone: "bad", Events: one.Revoked},
			{Name: "Refused", Tone: "bad faint", Events: one.Refused}, {Name: "Parked", Tone: "warn", Events: one.Parked},
			{Name: "Scheduled", Tone: "calm", Events: one.Scheduled}, {Name: "Waiting", Events: one.Waiting},
		}
		var x float64
		for i := range shares {
			shares[i].X, shares[i].Width = x, 100*float64(shares[i].Events)/float64(max(one.Sent, 1))
			x += shares[i].Width
		}
		p.Campaigns = append(p.Campaigns, campaign{one, shares})
	}
	return p, err
}

func (c *console) campaigns(v *visit) error {
	p, err := c.readCampaigns(v, "")
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "campaigns", "Campaigns", p)
}

func (c *console) campaign(v *visit) error {
	name := v.r.PathValue("name")
	p, err := c.readCampaigns(v, name)
	if err != nil {
		return err
	}
	p.From = v.value("from")
	if p.Recipients, err = report.Recipients(v.r.Context(), c.Store, name, p.From, pageMoments+1); err != nil {
		return err
	}
	if len(p.Recipients) > pageMoments {
		p.Recipients, p.Next = p.Recipients[:pageMoments], with(v.Here(), "from", p.Recipients[pageMoments].UID)
	}
	return v.show(http.StatusOK, "campaign", "Campaign "+name, p)
}

func (c *console) recipientsFile(v *visit) error {
	name := v.r.PathValue("name")
	return v.download(name+".csv", func(w io.Writer) error { return operate.WriteRecipients(v.r.Context(), w, c.Store, name) })
}

// download sends a CSV file. If that fails halfway it hangs up, so that no browser takes a part for the whole.
func (v *visit) download(name string, write func(io.Writer) error) error {
	file := attachment{w: v.w, name: name}
	err := write(&file)
	if err != nil && file.begun {
		panic(http.ErrAbortHandler)
	}
	return err
}

// attachment sets its headers only once there is something to send, so an early error can still be a page.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.w.Write(p)
}
