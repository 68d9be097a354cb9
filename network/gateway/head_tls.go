package gateway

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"

	"github.com/fend-dev/fend/netpolicy"
)

const (
	recordChangeCipherSpec = 20
	recordHandshake        = 22
	recordHeaderSize       = 5
	maxRecordSize          = 16<<10 + 2048

	messageClientHello = 1
	messageHeaderSize  = 4
	// A hello starts with two bytes of version and 32 random ones.
	helloFixedSize = 34

	extensionServerName = 0
)

// isHandshakeRecord includes alerts and cipher changes, which some servers skip before a hello.
func isHandshakeRecord(kind byte) bool {
	return recordChangeCipherSpec <= kind && kind <= recordHandshake
}

// readTLS returns the server names of a ClientHello, however it is cut into records.
func (h *head) readTLS(port uint16) ([]netpolicy.Call, error) {
	start, err := h.peek(recordHeaderSize + 1)
	if err != nil {
		return nil, err
	}
	// Hold bytes back only for a standard start of a hello. Servers accept odd record
	// versions, so other starts are still parsed, but are forwarded meanwhile.
	h.holding = start[0] == recordHandshake && start[1] == 3 && 1 <= start[2] && start[2] <= 4 &&
		start[recordHeaderSize] == messageClientHello
	implausible := errOtherProtocol
	if h.holding {
		implausible = errMalformed
	}

	var message []byte
	for {
		header, err := h.take(recordHeaderSize)
		if err != nil {
			return nil, err
		}
		kind, size := header[0], int(binary.BigEndian.Uint16(header[3:]))
		if !isHandshakeRecord(kind) || size > maxRecordSize {
			return nil, implausible
		}
		if kind != recordHandshake {
			if _, err := h.take(size); err != nil {
				return nil, err
			}
			continue
		}
		// Byte by byte, since a server may act on a hello whose record never ends.
		for range size {
			b, err := h.take(1)
			if err != nil {
				return nil, err
			}
			if message = append(message, b[0]); message[0] != messageClientHello {
				return nil, implausible
			}
			if len(message) < messageHeaderSize {
				continue
			}
			length := int(binary.BigEndian.Uint32(message) & 0xffffff)
			if length < helloFixedSize || length > maxHead {
				return nil, implausible
			}
			if len(message) == messageHeaderSize+length {
				return serverNames(message[messageHeaderSize:], port)
			}
		}
	}
}

func serverNames(hello cryptobyte.String, port uint16) ([]netpolicy.Call, error) {
	var skipped, extensions cryptobyte.String
	if !hello.Skip(helloFixedSize) ||
		!hello.ReadUint8LengthPrefixed(&skipped) || // session
		!hello.ReadUint16LengthPrefixed(&skipped) || // cipher suites
		!hello.ReadUint8LengthPrefixed(&skipped) { // compression methods
		return nil, errMalformed
	}
	if !hello.Empty() && (!hello.ReadUint16LengthPrefixed(&extensions) || !hello.Empty()) {
		return nil, errMalformed
	}
	var calls []netpolicy.Call
	for !extensions.Empty() {
		var kind uint16
		var body, list, name cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&body) {
			return nil, errMalformed
		}
		if kind != extensionServerName {
			continue
		}
		// Given two names, there is no telling which a server would take.
		if calls != nil || !body.ReadUint16LengthPrefixed(&list) || !body.Empty() ||
			!list.Skip(1) || !list.ReadUint16LengthPrefixed(&name) || !list.Empty() {
			return nil, errMalformed
		}
		call, err := hostCall(string(name), port)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}
