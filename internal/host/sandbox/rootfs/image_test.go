package rootfs

import (
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func TestDynamicBusyboxIsRefused(t *testing.T) {
	dynamic := testenv.Program(t, "ls")
	_, err := findBusybox("/no/such", dynamic)
	if err == nil || !strings.Contains(err.Error(), dynamic+" is dynamically linked: "+installBusybox) {
		t.Errorf("got %v", err)
	}
}
