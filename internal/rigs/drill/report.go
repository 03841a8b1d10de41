package drill

import (
	"fmt"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/checker"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// The targets for recovery.
const (
	resumeTarget   = 5 * time.Second
	takeoverTarget = 15 * time.Second
)

// Report is what a drill did and found.
type Report struct {
	Seed uint64
	Took time.Duration
	// Events were confirmed by the stream. Spends, Buys and Renames were answered as done.
	Events, Spends, Buys, Renames, Declined int
	// Commands are operators'. FailedRuns of them ended in an error or were killed, and were repeated.
	Commands, FailedRuns int
	// Erased counts the users whom some of those commands erased.
	Erased int
	// Failed counts the events that were parked as failed for a while.
	Failed int
	// Faults counts the strikes of each kind.
	Faults map[string]int

	// Failure is why the drill did not reach its end.
	Failure error
	// Verdict is nil if the drill did not get as far as the check.
	Verdict *checker.Verdict
	// Audit is what `grantworker audit` objected to.
	Audit error
	// Exits are of processes that ended unasked, or drained with an error.
	Exits []string

	// Stall is the longest that a lane settled nothing, outages included.
	Stall time.Duration
	// Resume runs from a server's return until both lanes have committed.
	Resume Worst
	// Takeover runs from a worker's death until all that it held is acked.
	Takeover Worst

	// Folder has the logs, if they were kept.
	Folder string
}

// Worst is the longest of several recoveries.
type Worst struct {
	Took  time.Duration
	After string
	Of    int
}

func (w *Worst) add(took time.Duration, after string) {
	if w.Of++; took > w.Took {
		w.Took, w.After = took, after
	}
}

func (w Worst) against(target time.Duration) string {
	if w.Of == 0 {
		return "not measured"
	}
	return fmt.Sprintf("%.1fs (target %s; the longest of %d, after %s)", w.Took.Seconds(), target, w.Of, w.After)
}

func (r *Report) count(requests []workload.Request) {
	for _, request := range requests {
		switch {
		case request.Answer != workload.Done:
			r.Declined++
		case request.Name != "":
			r.Renames++
		case request.Buys.ID != 0:
			r.Buys++
		default:
			r.Spends++
		}
	}
}

// Correct reports whether the drill ran to its end and found nothing wrong.
func (r *Report) Correct() bool {
	return r.Failure == nil && r.Verdict.Clean() && r.Audit == nil && len(r.Exits) == 0
}

// Prompt reports whether every timed recovery met its target.
func (r *Report) Prompt() bool {
	return r.Resume.Took <= resumeTarget && r.Takeover.Took <= takeoverTarget
}

func (r *Report) String() string {
	var b strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&b, "%-28s%s\n", name, fmt.Sprintf(format, args...))
	}
	finding := func(name string, f checker.Finding) {
		line(name, "%d", f.Count)
		for _, example := range f.Examples {
			fmt.Fprintf(&b, "  %s\n", example)
		}
	}
	faults := 0
	for _, n := range r.Faults {
		faults += n
	}
	line("seed", "%d", r.Seed)
	line("took", "%s", r.Took.Round(time.Second))
	line("events", "%d", r.Events)
	line("requests", "%d spends, %d buys, %d renames, %d declined", r.Spends, r.Buys, r.Renames, r.Declined)
	line("commands", "%d, with %d runs that failed or were killed", r.Commands, r.FailedRuns)
	line("users erased", "%d", r.Erased)
	line("faults", "%d", faults)
	for _, name := range Kinds() {
		if r.Faults[name] > 0 {
			line("  "+name, "%d", r.Faults[name])
		}
	}
	if v := r.Verdict; v != nil {
		line("parked as failed for a time", "%d", r.Failed)
		finding("lost", v.Lost)
		finding("doubled", v.Doubled)
		finding("oversold", v.Oversold)
		finding("otherwise wrong", v.Wrong)
		finding("results missing", v.ResultsMissing)
		finding("results untrue", v.ResultsUntrue)
		if r.Audit == nil {
			line("audit", "passed")
		} else {
			line("audit", "%v", r.Audit)
		}
	}
	finding("exited by itself", checker.Finding{Count: len(r.Exits), Examples: r.Exits})
	line("longest stall", "%.1fs (outages included)", r.Stall.Seconds())
	line("resumed after a return", "%s", r.Resume.against(resumeTarget))
	line("killed replica taken over", "%s", r.Takeover.against(takeoverTarget))
	if r.Folder != "" {
		line("logs", "%s", r.Folder)
	}
	switch {
	case r.Failure != nil:
		fmt.Fprintf(&b, "FAILED: %v\n", r.Failure)
	case !r.Correct():
		b.WriteString("FAILED\n")
	case !r.Prompt():
		b.WriteString("FAILED: everything is correct, but a recovery missed its target\n")
	default:
		b.WriteString("PASSED\n")
	}
	return b.String()
}
