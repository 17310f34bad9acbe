# The .deb that `make dist` builds, from the same files as the tarball.
name: gpusql
arch: ${ARCH}
version: ${VERSION}
section: utils
maintainer: The gpusql project
description: Query NVIDIA GPUs with SQL
depends:
  - libc6 (>= ${GLIBC})
contents:
  - src: ${STAGE}
    dst: /usr
    type: tree
    expand: true
