package cli

import (
	"cmp"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"triagebox/internal/admin/drill/exercise"
	"triagebox/internal/guest"
	"triagebox/internal/guest/agent"
	"triagebox/internal/guest/gullible"
	"triagebox/internal/guest/layer"
	"triagebox/internal/guest/probe"
	"triagebox/internal/host/job"
	"triagebox/internal/inside"
	"triagebox/internal/worker"
	"triagebox/internal/worker/listmsg"
	"triagebox/internal/worker/parse"
	"triagebox/internal/worker/registry"
	"triagebox/internal/worker/workermsg"
)

func newAgent(*options) *cobra.Command {
	return &cobra.Command{
		Use:   "agent",
		Short: "Run the built-in agent (inside a job's sandbox)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return agent.Main(cmd.Context(), os.Getenv, cmd.OutOrStdout())
		},
	}
}

// role is a command that only triagebox itself starts.
func role(name string, args int, run func(*cobra.Command, []string) error) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, Args: cobra.ExactArgs(args), RunE: run}
}

func newSupervisor(*options) *cobra.Command {
	return role(job.SupervisorCommand, 1, func(cmd *cobra.Command, args []string) error {
		dir, err := job.ParseDir(args[0])
		if err != nil {
			return err
		}
		signal.Ignore(syscall.SIGQUIT) // for iptables, which inherits that. A runtime restores it for the sandbox
		return job.Supervise(cmd.Context(), dir, exercise.Drill{})
	})
}

func newWorker(*options) *cobra.Command {
	return role(workermsg.Command, 1, func(cmd *cobra.Command, args []string) error {
		return worker.Main(cmd.Context(), args[0])
	})
}

func newRegistryWorker(*options) *cobra.Command {
	return role(workermsg.RegistryCommand, 0, func(*cobra.Command, []string) error { return registry.Main() })
}

func newLister(*options) *cobra.Command {
	return role(listmsg.ListerCommand, 0, func(*cobra.Command, []string) error { return parse.ServeList() })
}

func newGuest(*options) *cobra.Command {
	cmd := &cobra.Command{Use: "guest", Hidden: true}
	step := func(name string, run func(dir string) error) {
		cmd.AddCommand(role(name, 0, func(*cobra.Command, []string) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			return run(dir)
		}))
	}
	step("script", func(string) error { return guest.RunScript(os.Stdin) })
	step("replay", func(string) error {
		code, err := guest.RunReplay(os.Stdin)
		return cmp.Or[error](err, exitCode(code))
	})
	step("locks", func(string) error { return layer.Locks(os.DirFS(inside.Source), os.Stdin, os.Stdout) })
	step("layer", func(string) error { return exitCode(layer.Main(os.Stdin, os.Stdout, os.Stderr)) })
	step("pack", func(dir string) error { return guest.Pack(dir, os.Stdin, os.Stdout, os.Stderr) })
	step("unpack", func(dir string) error { return guest.Unpack(dir, os.Stdin, os.Stderr) })
	cmd.AddCommand(openingSteps()...)
	step("probe", func(string) error { return probe.Main(os.Stdin, os.Stdout) })
	cmd.AddCommand(role("rehearse", 2, func(cmd *cobra.Command, args []string) error {
		return agent.Rehearse(cmd.Context(), os.Getenv, args[0], args[1] == "true", os.Stdout)
	}))
	cmd.AddCommand(role("gullible", 0, func(cmd *cobra.Command, _ []string) error {
		return gullible.Main(cmd.Context(), os.Getenv, os.Stdout)
	}))
	return cmd
}
