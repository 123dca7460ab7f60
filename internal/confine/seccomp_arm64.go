package confine

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

// olderCalls is empty, since this architecture has each call in one form.
var olderCalls [0]uint32
