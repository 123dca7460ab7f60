# scripts/dist runs nfpm on this file, beside a directory "root" that packaging/install has filled.
name: triagebox
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
license: MIT
maintainer: The triagebox maintainers
description: |-
  Triage vulnerability reports in a sandbox with no way out
  A GitLab Runner custom executor that lets an AI agent read private source and
  one report, reach only the approved model, and write an advisory.
rpm:
  buildhost: localhost # the builder's own name would make each build differ
contents:
  - {type: tree, src: root/usr, dst: /usr}
  - {packager: deb, src: root/usr/share/zsh/site-functions/_triagebox, dst: /usr/share/zsh/vendor-completions/_triagebox}
scripts:
  postinstall: postinstall
  preremove: preremove
overrides:
  deb:
    depends: [runc, iptables, busybox-static, "git (>= 1:2.31)", ca-certificates]
    suggests: [qemu-system-x86, squashfs-tools]
  rpm:
    depends: [runc, iptables, busybox, "git-core >= 2.31", ca-certificates]
