package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"triagebox/internal/host/joblog"
	"triagebox/internal/host/signing"
	"triagebox/internal/policy"
)

// CheckHost says why this process can't start jobs.
func CheckHost() error {
	if os.Geteuid() != 0 {
		return errors.New("a job needs root to make its namespaces and firewall: use sudo, or run gitlab-runner as a system service")
	}
	if linkedWithC {
		return errors.New("this binary was built with cgo, so it can't run inside a sandbox: build it with `make build`, or set CGO_ENABLED=0")
	}
	return nil
}

// SearchPath is where a job looks for the host's programs. A service's PATH may lack the usual places.
func SearchPath() string {
	return strings.TrimPrefix(os.Getenv("PATH")+":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", ":")
}

// Start waits for a place among the host's jobs and starts the supervisor. It returns once the isolation
// is proved, before the report or the source is loaded.
func (d Dir) Start(ctx context.Context, desc Description, out io.Writer) error {
	if err := CheckHost(); err != nil {
		return err
	}
	if err := os.MkdirAll(d.stateDir(), 0o755); err != nil { // unlike a bad key, this may pass
		return fmt.Errorf("can't make the state directory: %w; check state_dir in the policy", err)
	}
	// A job that can't sign must not claim a report or pay a model.
	if _, err := signing.LoadKey(d.stateDir()); err != nil {
		return Refuse("%v", err)
	}
	held, late, err := d.admit(ctx, desc, joblog.New(out))
	if err != nil {
		return err
	}
	if err = d.reserveSpace(); err == nil {
		err = d.spawn(held, desc)
	}
	held.Close()
	if err != nil {
		return fmt.Errorf("can't start the job's supervisor: %w; `triagebox doctor` checks this host, and `triagebox gc` frees space", err)
	}
	return d.ask(ctx, request{Operation: opPrepare, Failure: late}, out, nil)
}

// admit creates and locks the directory, and removes what crashed jobs left. A job whose time runs out first
// gets its directory all the same, to tell of that failure.
func (d Dir) admit(ctx context.Context, desc Description, log *joblog.Log) (held *os.File, late *Failure, err error) {
	for told := false; ; told = true {
		leftOver, err := survey(d.stateDir(), func(live int) (err error) {
			if live >= desc.Policy.MaxJobs {
				if desc.Timeout <= 0 || time.Now().Before(newClock(time.Now(), desc.Policy.OwnProject(), desc).deadline) {
					return nil
				}
				late = &Failure{Code: exitTimeout, Message: fmt.Sprintf("the job hit its time limit of %v while it waited for a place on this host: "+
					"raise max_jobs in the policy, or lower the runner's limit to it", policy.Duration{Duration: desc.Timeout})}
			}
			if err := os.Mkdir(string(d), 0o700); err != nil {
				return fmt.Errorf("can't make the job's directory: %w; if the disk is full, run `triagebox gc`", err)
			}
			held, err = lock(string(d), true)
			return err
		})
		if reapErr := errors.Join(reapAll(ctx, leftOver)...); reapErr != nil {
			log.Printf("while removing what earlier jobs left: %v", reapErr)
		}
		if held != nil || err != nil {
			return held, late, err
		}
		if !told {
			log.Printf("waiting for one of this host's %d jobs to end; max_jobs in the policy allows more", desc.Policy.MaxJobs)
		}
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("while it waited for a place, %w", desc.cancelled(opPrepare))
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// reserveSpace writes the ballast. On a filesystem that can't reserve space, the job goes without.
func (d Dir) reserveSpace() error {
	f, err := os.Create(d.Path(ballastFile))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := syscall.Fallocate(int(f.Fd()), 0, 0, ballastSize); errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}

// spawn makes the supervisor PID 1 of its own namespaces, so that its death takes every process and
// mount of the job with it.
func (d Dir) spawn(held *os.File, desc Description) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketPath(held)})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	// Its output must not be ours: the runner waits until every holder of a stage's pipes is gone.
	stderr, err := os.Create(d.Path(supervisorLog))
	if err != nil {
		return err
	}
	defer stderr.Close()

	cmd := exec.Command("/proc/self/exe", SupervisorCommand, string(d))
	cmd.Args[0] = "triagebox"
	cmd.Env = []string{"PATH=" + SearchPath()}
	cmd.Dir = "/"
	cmd.Stderr = stderr
	cmd.ExtraFiles = []*os.File{held, socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // this also keeps stdin open, whose end an attached supervisor waits for
	defer d.watch(stdin.Close)()
	return json.NewEncoder(stdin).Encode(desc)
}
