//go:build !windows

package screen

import "os"

func enableEscapes(*os.File) bool { return true }
