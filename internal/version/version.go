// Package version tells which build of the product is running.
package version

import "runtime/debug"

// Version is set by the linker, with -X, in release builds.
var Version string

// String returns the release's version or, failing that, the one that the Go
// toolchain derived from the module or the checkout.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
