//go:build !unix

package embedded

// obeyCtrlZ does nothing where there is no job control.
func (*Link) obeyCtrlZ() {}
