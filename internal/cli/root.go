// Package cli is the command line: one file per command, each only flags and a call.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/text"
	"triagebox/internal/version"
)

func commands() []func(*options) *cobra.Command {
	return []func(*options) *cobra.Command{
		newVerify, newKey,
		newImage, newVMInit,
		newConfig, newPrepare, newRun, newCleanup,
		newTriage, newRetest, newBacktest, newDrill, newAgent, newAttachment, newGC, newMetrics,
		newSupervisor, newWorker, newRegistryWorker, newLister, newCourier, newGuest,
		newTrigger,
		newDeliver, newInbox,
		newInit, newDoctor,
		newVersion,
	}
}

// options holds the flags that every command takes.
type options struct {
	policyPath string
}

// path is the policy file that the user named, or the usual one.
func (o *options) path() string {
	if o.policyPath == "" {
		return policy.DefaultPath
	}
	return o.policyPath
}

// policy loads the policy file, which must exist.
func (o *options) policy() (*policy.Policy, error) { return policyfile.Load(o.path()) }

// policyOrDefault falls back on the built-in policy when no file was named and the usual one is absent.
func (o *options) policyOrDefault() (*policy.Policy, error) {
	p, err := o.policy()
	if o.policyPath == "" && errors.Is(err, fs.ErrNotExist) {
		return policyfile.Default(), nil
	}
	return p, err
}

// hostLog is the structured log of a command that a timer runs.
func hostLog(out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	return log
}

// exitCode ends a command that has already said why.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Main runs one command and returns the exit code. SIGINT and SIGTERM cancel the command's context.
func Main(args []string) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A job goes on when the reader of its log has gone, and when systemd asks every process of the runner's
	// service to finish its jobs and quit. Ignoring the signals would pass on to the sandbox.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGQUIT)

	root := newRoot()
	root.SetArgs(args)

	err := refuseRepeats(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "triagebox:", text.PlainCause(err.Error()))
	return 1
}

func newRoot() *cobra.Command {
	var o options
	root := &cobra.Command{
		Use:           "triagebox",
		Short:         "Triage vulnerability reports in a sandbox with no way out",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&o.policyPath, "policy", "", "the policy `file` (default "+policy.DefaultPath+")")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	for _, command := range commands() {
		root.AddCommand(command(&o))
	}
	return root
}
