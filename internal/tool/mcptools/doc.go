// Package mcptools lists and calls the tools of MCP servers, over stdio,
// streamable HTTP and the older HTTP+SSE transport.
//
// A [Pool] keeps one session per server. The official SDK speaks the protocol: it
// negotiates, writes and cancels requests, answers pings, and over streamable HTTP
// keeps the session and resumes streams. But the bytes that come back are read
// here, and a reply goes straight to its caller while the SDK gets an empty
// receipt. Left to read them itself, the SDK
//
//   - rounds the numbers in a schema, and loses the order of keys;
//   - fails a whole listing for one malformed tool;
//   - fails every call in flight when a server prints a banner, or when one reply
//     is malformed or too large;
//   - reports a write that the server took and then hung up on as it does one that
//     never left, and sends a call again by itself on some replies.
//
// TestWhyTheSDKDoesNotReadReplies shows each of these, and fails when one is
// mended. Without their readers the SDK's stdio and HTTP+SSE transports have
// nothing left to offer, so those two are this package's own.
package mcptools
