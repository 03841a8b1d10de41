package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// send times `publisher send` with no worker running, and then has one settle
// what was sent, to check it.
func send(name string) measurer {
	return func(ctx context.Context, r *rig) (sample, error) {
		w, file, err := r.prepareFile(ctx, name, 0)
		if err != nil {
			return sample{}, err
		}
		s, _, err := r.timedCommand(ctx, "publisher", "send", file, "--type", "purchase")
		if err != nil {
			return sample{}, err
		}
		if err := r.settleBacklog(ctx, "bulk"); err != nil {
			return sample{}, err
		}
		return s, r.checkRows(ctx, w)
	}
}

// dryRun previews a file of which a third has been settled.
func dryRun(ctx context.Context, r *rig) (sample, error) {
	settled := r.fileRows / 3
	_, file, err := r.prepareFile(ctx, "orders.csv", settled)
	if err != nil {
		return sample{}, err
	}
	s, output, err := r.timedCommand(ctx, "publisher", "send", file, "--type", "purchase", "--dry-run")
	if err != nil {
		return sample{}, err
	}
	return s, mentions(output, settled, r.fileRows-settled)
}

// reconcile compares a file that has been settled whole, so it must exit 0.
func reconcile(ctx context.Context, r *rig) (sample, error) {
	_, file, err := r.prepareFile(ctx, "orders.csv", r.fileRows)
	if err != nil {
		return sample{}, err
	}
	s, output, err := r.timedCommand(ctx, "publisher", "reconcile", file, "--type", "purchase")
	if err != nil {
		return sample{}, err
	}
	return s, mentions(output, r.fileRows)
}

func importBackpack(ctx context.Context, r *rig) (sample, error) {
	w, file, err := r.prepareFile(ctx, "backpack.csv", 0)
	if err != nil {
		return sample{}, err
	}
	s, _, err := r.timedCommand(ctx, "grantworker", "import", file)
	if err != nil {
		return sample{}, err
	}
	return s, r.checkRows(ctx, w)
}

// The forms of a file of orders. The operands are the order, the uid and the item.
var fileForms = map[string]struct{ header, line string }{
	"orders.csv":   {"order_id,uid,item_id,quantity\n", "%s,%d,%d,1\n"},
	"orders.jsonl": {"", `{"order_id":%q,"uid":%d,"item_id":%d,"quantity":1}` + "\n"},
	"backpack.csv": {"uid,item_id,status,idempotent,create_time\n", "%[2]d,%[3]d,0,%[3]d_3_%[1]s,2024-05-19T09:47:13Z\n"},
}

// prepareFile sets up the servers, writes a file of -file-rows different orders,
// and settles the first so many of them.
func (r *rig) prepareFile(ctx context.Context, name string, settled int) (w *workload, file string, err error) {
	if err := r.createDatabase(ctx, 0, 0); err != nil {
		return nil, "", err
	}
	if err := r.createStream(ctx); err != nil {
		return nil, "", err
	}
	w, random := newWorkload("purchase").inBulk(1000), r.random()
	text := bytes.NewBufferString(fileForms[name].header)
	for i := range r.fileRows {
		order, uid := orderID(i), firstUID+random.IntN(users)
		fmt.Fprintf(text, fileForms[name].line, order, uid, gem)
		if event := w.purchase(order, uid, gem, 1); i < settled {
			w.events = append(w.events, event)
		}
	}
	if settled > 0 {
		if err := r.settle(ctx, w); err != nil {
			return nil, "", err
		}
	}
	file = filepath.Join(r.scratch, name)
	return w, file, os.WriteFile(file, text.Bytes(), 0o600)
}

// timedCommand times a command over the file, from its start to its exit.
func (r *rig) timedCommand(ctx context.Context, program string, args ...string) (sample, string, error) {
	if err := r.quiesce(ctx); err != nil {
		return sample{}, "", err
	}
	var done finished
	s, err := r.timed(ctx, "rows", func() (_ int, err error) {
		done, err = r.command(ctx, runDatabase, program, args...)
		return r.fileRows, err
	})
	s.cpu[contenderCPU], s.peakMB = done.cpu, done.peakMB
	return s, done.output, err
}

// mentions checks that a command's report has the numbers that it should.
func mentions(output string, numbers ...int) error {
	for _, n := range numbers {
		if !strings.Contains(strings.ReplaceAll(output, ",", ""), strconv.Itoa(n)) {
			return fmt.Errorf("the report should mention %d:\n%s", n, output)
		}
	}
	return nil
}
