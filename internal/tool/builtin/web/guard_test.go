package web

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::",
		false: `127.0.0.1 127.9.9.9 ::1 10.0.0.1 172.16.0.1 192.168.1.1 fd00::1 169.254.0.1 fe80::1 fe80::1%eth0 fec0::1
			100.64.0.1 100.127.255.255 0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255 198.18.0.1 192.0.0.8
			::ffff:127.0.0.1 ::ffff:100.64.0.1 ::127.0.0.1 ::ffff:0:7f00:1 64:ff9b::7f00:1 64:ff9b::a00:1%eth0
			64:ff9b:1::101:101 2002:a00:1:: 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, isPublic(netip.MustParseAddr(address)), address)
		}
	}
	assert.False(t, isPublic(netip.Addr{}))
}

func TestAllowList(t *testing.T) {
	list := allowList{"Wiki.test", "api.test:8080", "*.corp.test", "*.lab.test:81", "::1", "[fd00::2]:80", "*.0.1", "*", ""}
	for address, want := range map[string]bool{
		"wiki.test:80": true, "WIKI.test.:443": true, "a.wiki.test:80": false, "wiki.test.other.test:80": false,
		"api.test:8080": true, "api.test:80": false,
		"a.b.corp.test:80": true, "corp.test:80": false, "notcorp.test:80": false, "a.lab.test:81": true, "a.lab.test:80": false,
		"[0:0::1]:80": true, "[fd00::2]:80": true, "[fd00::2]:81": false, "127.0.0.1:80": false, ":80": false,
	} {
		assert.Equal(t, want, list.names(address), address)
	}
}
