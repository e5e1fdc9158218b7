// Package mcptools lists and calls the tools of MCP servers, over stdio,
// streamable HTTP and the older HTTP+SSE transport.
//
// A [Pool] keeps one session per server. A session sends requests through a
// transport, which matches each to its reply.
//
// The official SDK negotiates each session, but the transports and the tool
// requests are this package's own. The SDK's client rounds large numbers, fails
// every call on a connection when one reply is bad or a server prints a banner,
// and cannot say whether a failed call was sent, which decides whether a write
// may go again.
package mcptools
