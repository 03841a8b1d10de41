#!/bin/sh
# Builds the release archives and their checksums into dist/. Run by `make dist`.
set -eu
version=${1:?no version: run make dist VERSION=v1.2.3} ldflags=$2

rm -rf dist
for os in linux darwin; do
	for arch in amd64 arm64; do
		name=grantworker_${version}_${os}_$arch
		echo "dist/$name.tar.gz"
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w $ldflags" -o "dist/$name/" ./cmd/...
		for file in README.md LICENSE; do
			if [ -e $file ]; then cp $file "dist/$name/"; fi
		done
		tar -C dist -czf "dist/$name.tar.gz" "$name"
		rm -r "dist/$name"
	done
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz >checksums.txt
else
	shasum -a 256 -- *.tar.gz >checksums.txt
fi
