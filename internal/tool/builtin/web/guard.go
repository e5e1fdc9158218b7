package web

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

var errPrivate = errors.New("the address is not public")

// reserved holds the ranges that netip counts as global unicast though no
// public site is in them.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),        // this network
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
	netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
	netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
	netip.MustParsePrefix("240.0.0.0/4"),      // future use
	netip.MustParsePrefix("2001::/32"),        // Teredo tunnels
}

var (
	globalV6  = netip.MustParsePrefix("2000::/3")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// isPublic judges an IPv6 address that stands for an IPv4 one by the latter.
func isPublic(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap()
	switch raw := addr.AsSlice(); {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[2:6]))
	case addr.Is6() && !globalV6.Contains(addr):
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// allowList holds entries of the forms host, host:port and *.suffix.
type allowList []string

// names reports whether an entry names a host:port.
func (l allowList) names(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	host = canonicalHost(host)
	_, notIP := netip.ParseAddr(host)
	return slices.ContainsFunc(l, func(entry string) bool {
		if name, onlyPort, err := net.SplitHostPort(entry); err == nil {
			if onlyPort != port {
				return false
			}
			entry = name
		}
		entry = canonicalHost(entry)
		if suffix, wild := strings.CutPrefix(entry, "*."); wild {
			return notIP != nil && strings.HasSuffix(host, "."+suffix)
		}
		return host != "" && host == entry
	})
}

func canonicalHost(host string) string {
	host = strings.Trim(host, "[]")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

// dial checks the very address that a socket is about to connect to, so no
// redirect or DNS answer gets around it.
func (l allowList) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 15 * time.Second}
	if !l.names(address) {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			if target, err := netip.ParseAddrPort(resolved); err != nil || !isPublic(target.Addr()) {
				return errPrivate
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, network, address)
}
