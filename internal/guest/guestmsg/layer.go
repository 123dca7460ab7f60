package guestmsg

// The directories of a layer, for /work and for $HOME.
const (
	LayerWork = "work"
	LayerHome = "home"
)

// Layer is what the "layer" step reads on its standard input. For a fetch, the output of the "locks" step
// follows, which itself reads a Selection.
//
// The step runs the command, and writes what that changed as a tar stream in the form of an image's layer.
// If it fails, its first line of errors says why, and the end of the command's output follows.
type Layer struct {
	// NoSource excuses a setup that fails. Cold leaves out the toolchain's warming, and Discard the stream.
	Fetch, NoSource, Cold, Discard bool
	Setup, Toolchain, Command      string
	Registries                     []Registry
}

// Registry is one of the policy's, as a fetch sees it. Variable is to hold Gate, which stands for URL.
type Registry struct {
	Kind, URL, Variable, Gate string
}
