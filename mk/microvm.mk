.PHONY: guest-kernel test-microvm

# The kernel that the tests boot. They use software emulation unless TRIAGEBOX_KVM=1 is set.
export TRIAGEBOX_GUEST_KERNEL ?= $(CURDIR)/.cache/guest-kernel

guest-kernel:
	@scripts/need qemu-system-x86 squashfs-tools xz-utils zstd
	@scripts/fetch-guest-kernel $(TRIAGEBOX_GUEST_KERNEL)

test-runtimes: guest-kernel

test-microvm: packages build guest-kernel
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -tags runtimes -p 1 -timeout 30m -run MicroVM ./internal/host/sandbox/... ./e2e/...
