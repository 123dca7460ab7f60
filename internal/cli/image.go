package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"triagebox/internal/admin/images"
	"triagebox/internal/host/image"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
)

func newImage(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Manage the images that jobs run in",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newImageImport(o), newImageList(o), newImageRemove(o), newPrepareMicroVM(o))
	return cmd
}

// withState runs a command that needs the policy's state directory.
func withState(o *options, run func(*cobra.Command, *policy.Policy, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := o.policyOrDefault()
		if err == nil {
			err = run(cmd, p, args)
		}
		if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			return fmt.Errorf("%w; run it with sudo", err)
		}
		return err
	}
}

func newImageImport(o *options) *cobra.Command {
	settings := images.Options{MaxSize: images.DefaultMaxSize}
	cmd := &cobra.Command{
		Use:   "import SOURCE",
		Short: "Unpack an image from a registry, an OCI layout or a docker save archive",
		Example: "  triagebox image import registry.example.com/security/toolchain:1\n" +
			"  triagebox image import toolchain.tar --name toolchain:1\n" +
			"  docker save toolchain:1 | sudo triagebox image import -",
		Args: cobra.ExactArgs(1),
		RunE: withState(o, func(cmd *cobra.Command, p *policy.Policy, args []string) error {
			source := args[0]
			if source == "-" {
				source = "/dev/stdin"
			}
			settings.Connection = p.Network
			settings.Progress = showProgress(cmd.ErrOrStderr(), term.IsTerminal(int(os.Stderr.Fd())))
			result, err := images.Import(cmd.Context(), image.NewStore(p.StateDir), source, settings)
			if err != nil {
				return err
			}
			printImported(cmd.OutOrStdout(), result)
			return pruneImageDisks(p.StateDir)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.Name, "name", "", "the `name` for policies and jobs (default: the reference, or the tag in the file)")
	flags.TextVar(&settings.MaxSize, "max-size", settings.MaxSize, "refuse an image that unpacks to more than this `size`")
	flags.Int64Var(&settings.MaxFiles, "max-files", images.DefaultMaxFiles, "refuse an image with more files")
	flags.BoolVar(&settings.PlainHTTP, "plain-http", false, "allow a registry without TLS")
	return cmd
}

// showProgress redraws one line on a terminal, and elsewhere writes a line now and then.
func showProgress(out io.Writer, terminal bool) func(images.Progress) {
	interval, start, end := 10*time.Second, "", "\n"
	if terminal {
		interval, start, end = 100*time.Millisecond, "\x1b[K", "\r"
	}
	last := time.Now()
	return func(p images.Progress) {
		if p.Verified {
			fmt.Fprintf(out, "%slayer %d of %d: %s, digest verified\n", start, p.Layer, p.Layers, mebibytes(p.Bytes))
		} else if time.Since(last) > interval {
			last = time.Now()
			fmt.Fprintf(out, "%slayer %d of %d: %s%s", start, p.Layer, p.Layers, mebibytes(p.Bytes), end)
		}
	}
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func printImported(out io.Writer, r *images.Imported) {
	if r.Present {
		fmt.Fprintln(out, "This host already had the image's files.")
	}
	if r.Devices+r.Setuid > 0 {
		fmt.Fprintf(out, "Devices and FIFOs left out: %d. Setuid and setgid bits cleared: %d.\n", r.Devices, r.Setuid)
	}
	fmt.Fprintf(out, "Imported %s (%s) as %s\n", r.Name, mebibytes(r.Size), r.Digest)
	fmt.Fprintf(out, "To use it, set image = %q under [sandbox] in the policy, or add it to images.\n", r.Name)
}

func newImageList(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the imported images",
		Args:    cobra.NoArgs,
		RunE: withState(o, func(cmd *cobra.Command, p *policy.Policy, _ []string) error {
			images, err := image.NewStore(p.StateDir).List()
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
					Version int           `json:"version"`
					Images  []image.Image `json:"images"`
				}{1, append([]image.Image{}, images...)})
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tDIGEST\tSIZE\tIMPORTED")
			for _, img := range images {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", img.Name, img.Digest, mebibytes(img.Size), img.Imported.Format(time.DateOnly))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newImageRemove(o *options) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME...",
		Aliases: []string{"rm"},
		Short:   "Remove images that no job is using",
		Args:    cobra.MinimumNArgs(1),
		RunE: withState(o, func(cmd *cobra.Command, p *policy.Policy, names []string) error {
			for _, name := range names {
				before := presentImages(p)
				if err := images.Remove(image.NewStore(p.StateDir), name); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), "Removed", name)
				after := presentImages(p)
				for _, used := range slices.DeleteFunc(before, func(used string) bool { return slices.Contains(after, used) }) {
					fmt.Fprintf(cmd.ErrOrStderr(), "Warning: the policy uses the image %q, so its jobs will fail until you import it again or change %s\n", used, p.Path)
				}
			}
			return pruneImageDisks(p.StateDir)
		}),
	}
}

// presentImages lists the policy's images that this host has, under whatever name or digest it gives them.
func presentImages(p *policy.Policy) []string {
	return slices.DeleteFunc(p.AllImages(), func(name string) bool {
		inUse, err := image.NewStore(p.StateDir).Use(name)
		if err == nil {
			inUse.Close()
		}
		return err != nil
	})
}

// pruneImageDisks drops the microVM's copies of images that were removed or replaced.
func pruneImageDisks(stateDir string) error {
	images, err := image.NewStore(stateDir).List()
	if err != nil {
		return err
	}
	var digests []string
	for _, img := range images {
		digests = append(digests, img.Digest)
	}
	return sandbox.PruneMicroVM(stateDir, digests)
}
