// Package egress is a sandbox's only way out.
//
// The sandbox has a network namespace with nothing but loopback. The Gateway runs outside it and holds
// sockets that belong to it:
//
//  1. The resolver answers inside. An unlisted name does not exist, and nobody outside is asked.
//  2. An allowed name gets an address of its own in 127/8, with a listener on each allowed port. So the
//     listener that takes a connection says where it may go, and nothing that the client sends can
//     change that.
//  3. A TLS connection with the right server name is relayed as it is. Plain HTTP, and TLS to a host with
//     a secret, request rules or a transcript, is served request by request.
//  4. Only then is the name looked up outside, the address checked, and that address dialled.
//
// Everything read from a sandbox is hostile, and every wait and every list has a bound (see limits).
package egress
