#!/usr/bin/env bash
# Installs the outside programs that the tests, the linter and the benchmarks
# use, on Debian or Ubuntu. What is there already is left alone.
set -euo pipefail

prefix=${TURNOUT_TOOLS:?run this through make tools}
debian=(bird2 chromium clang-14 llvm-14 libbpf-dev curl ethtool haproxy iperf3 iproute2 libnginx-mod-stream nftables nghttp2-client nginx-light openssl prometheus protobuf-compiler wrk)
conda=(golangci-lint=2.12 grpcurl=1.9 google-cloud-sdk=588 terraform=1.15 terraform-provider-google=7.33 kubernetes-server=1.34 kubernetes-client=1.34 etcd=3.4 seaweedfs=4.18 nodejs=22)

missing=()
for package in "${debian[@]}"; do
	[[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
	as_root=(env DEBIAN_FRONTEND=noninteractive)
	((EUID == 0)) || as_root=(sudo "${as_root[@]}")
	"${as_root[@]}" apt-get update -qq
	# Debian starts a server as it installs it, unless this file refuses. The tests start their own.
	policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap '"${as_root[@]}" rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
	fi
	"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
	# Only its promtool is wanted, so it must not start at the next boot either.
	if [[ " ${missing[*]} " == *" prometheus "* && -d /run/systemd/system ]]; then
		"${as_root[@]}" systemctl disable --quiet prometheus
	fi
fi

if [[ $(cat "$prefix/installed" 2>/dev/null) != "${conda[*]}" ]]; then
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install ${conda[*]} from conda-forge: install it, and run make tools again" >&2
		exit 1
	fi
	micromamba create -q -y -p "$prefix" -c conda-forge "${conda[@]}"
	echo "${conda[*]}" >"$prefix/installed"
fi

# Each is built apart, so that none enters the product's go.mod.
for tool in github.com/summerwind/h2spec/cmd/h2spec@v2.2.1+incompatible github.com/letsencrypt/pebble/v2/cmd/pebble@v2.10.3; do
	name=${tool%@*}
	[[ -x $prefix/bin/${name##*/} ]] || GOBIN=$prefix/bin go install "$tool"
done

# An outside test suite for HTTP caches, and the console's type checker. npm removes what one call doesn't name.
[[ -d $prefix/node_modules/http-cache-tests && -d $prefix/node_modules/typescript ]] ||
	PATH=$prefix/bin:$PATH npm install --silent --no-save --ignore-scripts --prefix "$prefix" http-cache-tests@0.4.5 typescript@5.9.3
