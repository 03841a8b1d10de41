package servers

import (
	"bytes"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// Spawn starts cmd outside the terminal's process group, so that Ctrl-C leaves
// the order of stopping to this process, and sees to it that cmd gets the
// signal orphaned if this process dies first. Call wait in place of cmd.Wait.
func Spawn(cmd *exec.Cmd, orphaned syscall.Signal) (wait func() error, err error) {
	// macOS has no parent-death signal, so a shell waits on a pipe that only
	// this process writes to: first for the pid, then for the pipe to close.
	const watch = `read -r pid || exit; read -r _; kill -"$0" "$pid"; kill -CONT "$pid"`
	watchdog := exec.Command("/bin/sh", "-c", watch, strconv.Itoa(int(orphaned)))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	dismiss := func() {
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}

	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		dismiss()
		return nil, err
	}
	_, _ = fmt.Fprintln(pipe, cmd.Process.Pid)
	return func() error {
		defer dismiss()
		return cmd.Wait()
	}, nil
}

// runTool runs a command from [exec.CommandContext] to its end. The error has its output.
func runTool(cmd *exec.Cmd) error {
	defer closeExtraFiles(cmd)
	// The whole group, because initdb and pg_basebackup fork.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	wait, err := Spawn(cmd, syscall.SIGTERM)
	if err == nil {
		err = wait()
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}

func closeExtraFiles(cmd *exec.Cmd) {
	for _, file := range cmd.ExtraFiles {
		_ = file.Close()
	}
}
