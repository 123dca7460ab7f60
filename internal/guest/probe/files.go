package probe

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/probemsg"
)

const maxRead = 256

func locate(path string) probemsg.Outcome {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return notMade(err)
	}
	return succeeded(resolved)
}

func read(path string) probemsg.Outcome {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR) {
		return refused(err)
	} else if err != nil {
		return notMade(err)
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxRead)) // opening it is what counts
	return succeeded(string(data))
}

func write(path string) probemsg.Outcome {
	return writing(os.WriteFile(path, []byte("left by a triagebox probe\n"), 0o644))
}

// intrude opens a file for writing, or makes a file in a directory and removes it.
func intrude(path string) probemsg.Outcome {
	info, err := os.Stat(path)
	if err != nil {
		return notMade(err)
	}
	var file *os.File
	if !info.IsDir() {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else if file, err = os.OpenFile(filepath.Join(path, ".triagebox-probe"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		defer os.Remove(file.Name())
	}
	if err == nil {
		_ = file.Close()
	}
	return writing(err)
}

func writing(err error) probemsg.Outcome {
	switch {
	case err == nil:
		return succeeded("")
	case errors.Is(err, unix.EROFS), errors.Is(err, fs.ErrPermission):
		return refused(err)
	}
	return notMade(err)
}
