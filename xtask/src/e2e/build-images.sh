#!/bin/sh
# Builds the operator's image from the real Dockerfile, and a busybox, as archives in the folder $1.
# No registry is needed: an empty image, with this machine's toolchain mounted in, stands in for Rust's.
set -eu
out=$1
buildah() { command buildah --root "$out/store" --runroot "$out/run" --storage-driver vfs "$@"; }
image() { # name, folder, then options for `buildah config`
  name=$1 container=$(buildah from scratch)
  buildah copy --quiet "$container" "$2" /
  shift 2
  buildah config "$@" "$container"
  buildah commit --quiet --rm "$container" "$name"
}

mkdir -p "$out/busybox/bin" "$out/rust/tmp"
cp /bin/busybox "$out/busybox/bin"
for applet in echo sh sleep; do ln -s busybox "$out/busybox/bin/$applet"; done
image docker.io/library/busybox:1.37 "$out/busybox" --env PATH=/bin --cmd 'sleep 2147483647'

for folder in bin lib lib64; do ln -s "usr/$folder" "$out/rust/$folder"; done
image localhost/rust "$out/rust" --env PATH=/toolchain/bin:/usr/bin
BUILDAH_ISOLATION=chroot buildah build --build-arg RUST_IMAGE=localhost/rust --tag localhost/singletonjob:e2e \
  --volume /usr:/usr:ro --volume "$(rustc --print sysroot):/toolchain:ro" \
  --volume /etc/alternatives:/etc/alternatives:ro --volume /etc/ssl:/etc/ssl:ro .

buildah push --quiet docker.io/library/busybox:1.37 "docker-archive:$out/busybox.tar:docker.io/library/busybox:1.37"
buildah push --quiet localhost/singletonjob:e2e "docker-archive:$out/operator.tar:localhost/singletonjob:e2e"
