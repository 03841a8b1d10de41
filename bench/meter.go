package main

import (
	"context"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// The processes whose CPU time is reported.
const (
	contenderCPU = iota
	postgresCPU
	natsCPU
	redisCPU
	meteredProcesses
)

// A sample is the result of one run. CPU time and memory are read from /proc,
// and are zero on a system without it.
type sample struct {
	value     float64
	unit      string
	count     int  // events, rows or requests
	partial   bool // the backlog was cut short for a slow contender
	cpu       [meteredProcesses]time.Duration
	peakMB    float64
	slowestMS float64 // of its requests
	// What each event left in the stream of events, and in that of results.
	eventBytes, resultBytes float64
}

// quiesce leaves nothing of the set-up to be paid for during the timed part.
func (r *rig) quiesce(ctx context.Context) error {
	runtime.GC()
	_, err := r.admin.Exec(ctx, "checkpoint")
	if err == nil && r.profile != "" {
		_, err = r.admin.Exec(ctx, "create extension if not exists pg_stat_statements; select pg_stat_statements_reset()")
	}
	return err
}

// timed measures work, which returns how many things it did, in things a second.
func (r *rig) timed(ctx context.Context, things string, work func() (int, error)) (sample, error) {
	began, before := time.Now(), r.cpuTimes()
	finishProfile := r.startProfile(ctx)
	count, err := work()
	if err != nil {
		return sample{}, err
	}
	s := sample{value: float64(count) / time.Since(began).Seconds(), unit: things + "/s", count: count}
	for i, after := range r.cpuTimes() {
		s.cpu[i] = max(0, after-before[i]) // Redis may have been killed.
	}
	for _, worker := range r.workers {
		s.peakMB = max(s.peakMB, peakMB(worker.pid()))
	}
	return s, finishProfile()
}

func (r *rig) cpuTimes() (times [meteredProcesses]time.Duration) {
	role := map[int]int{r.postgres.PID(): postgresCPU, r.redis.PID(): redisCPU}
	for _, server := range r.nats {
		role[server.pid()] = natsCPU
	}
	for _, worker := range r.workers {
		role[worker.pid()] = contenderCPU
	}
	const tick = 10 * time.Millisecond
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		stat, err := proc.Stat()
		if err != nil {
			continue
		}
		i, ours := role[stat.PID]
		if !ours {
			i, ours = role[stat.PPID] // a Postgres backend
		}
		if ours {
			times[i] += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
	}
	return times
}

func peakMB(pid int) float64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := proc.NewStatus()
	return float64(status.VmHWM) / 1e6
}

func machineMB() int {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err := fs.Meminfo()
	if err != nil || info.MemTotal == nil {
		return 0
	}
	return int(*info.MemTotal / 1024)
}
