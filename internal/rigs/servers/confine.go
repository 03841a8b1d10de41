package servers

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
)

// confine sets up one of Postgres's programs to work in dir, and returns the
// path by which the program reaches it. Postgres refuses to run as root, so
// root hands dir and the given files to an unprivileged user.
func confine(cmd *exec.Cmd, dir string, files ...string) (string, error) {
	cmd.Dir = "/"
	// The caller's PG* variables are for other servers, and on macOS Postgres
	// does not start without a valid locale.
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	if os.Geteuid() != 0 {
		return dir, nil
	}
	owner, err := unprivilegedUser()
	if err != nil {
		return "", err
	}
	for _, path := range append(files, dir) {
		if err := os.Lchown(path, int(owner.Uid), int(owner.Gid)); err != nil {
			return "", err
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	if runtime.GOOS != "linux" {
		return dir, nil
	}
	// An open folder is reachable even below one that the user may not enter,
	// such as /root, so nobody's permissions have to be widened.
	folder, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	cmd.ExtraFiles = []*os.File{folder}
	return "/proc/self/fd/3", nil
}

func unprivilegedUser() (*syscall.Credential, error) {
	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		// Signed, because nobody is -2 on macOS.
		uid, uidErr := strconv.ParseInt(account.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(account.Gid, 10, 64)
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return nil, errors.New("it cannot run as root, and there is no user postgres or nobody; run as an ordinary user")
}
