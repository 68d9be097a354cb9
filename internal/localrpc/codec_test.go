package localrpc

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/typepb"
)

// splitStream is a stream whose messages arrive in two pieces each.
type splitStream [][]byte

func (f *splitStream) RecvMsg(message any) error {
	data := (*f)[0]
	*f = (*f)[1:]
	return codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data[:len(data)/2]), mem.SliceBuffer(data[len(data)/2:])}, message)
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

// chunk encodes an Option that holds only bytes. Field 2 of an Option is an Any, whose field 2
// is bytes. Field 1 of both is a string.
func chunk(fill string) []byte { return field(2, field(2, bytes.Repeat([]byte(fill), 4096))) }

func TestRecvInPlaceReadsAsProtobufDoes(t *testing.T) {
	large := bytes.Repeat([]byte("x"), 4096)
	for name, data := range map[string][]byte{
		"a chunk":                  chunk("x"),
		"a small chunk":            field(2, field(2, []byte("x"))),
		"nothing":                  nil,
		"a chunk and more":         slices.Concat(chunk("x"), field(1, []byte("name"))),
		"two chunks":               slices.Concat(chunk("x"), chunk("y")),
		"more within":              field(2, field(2, large), field(1, []byte("url"))),
		"a large string":           field(1, large),
		"a string that isn't text": field(1, large, []byte{0xff}),
		"an unknown field":         field(9, large),
		"an unknown field within":  field(2, field(9, large)),
		"a chunk cut short":        chunk("x")[:3000],
		"cut short within":         field(2, field(2, large)[:3000]),
		"no field at all":          bytes.Repeat([]byte{0xff}, 4096),
	} {
		var want typepb.Option
		wantErr := proto.Unmarshal(data, &want)
		got, err := RecvInPlace[typepb.Option](&splitStream{data})()
		if (err == nil) != (wantErr == nil) || (err == nil && !proto.Equal(got, &want)) {
			t.Errorf("%s: got %.80v (%v), want %.80v (%v)", name, got, err, &want, wantErr)
		}
	}
}

func TestOnlyChunksAreOverwritten(t *testing.T) {
	named := slices.Concat(chunk("a"), field(1, []byte("name")))
	receive := RecvInPlace[typepb.Option](&splitStream{named, chunk("b"), chunk("c")})
	var firstBytes []byte
	var messages []*typepb.Option
	for range 3 {
		message, err := receive()
		if err != nil {
			t.Fatal(err)
		}
		messages = append(messages, message)
	}
	for _, message := range messages {
		firstBytes = append(firstBytes, message.GetValue().GetValue()[0])
	}
	if string(firstBytes) != "acc" {
		t.Errorf("the messages begin with %q", firstBytes)
	}
}

func TestReusedBuffersDoNotCorruptMessages(t *testing.T) {
	for _, size := range []int{0, 1, 1 << 10, 1<<10 + 1, 1 << 18, 1<<18 + 1, 1 << 17, 1} {
		sent := &anypb.Any{Value: bytes.Repeat([]byte{byte(size)}, size)}
		data, err := codec{}.Marshal(sent)
		if err != nil {
			t.Fatal(err)
		}
		var got anypb.Any
		if err := (codec{}).Unmarshal(data, &got); err != nil || data.Len() != proto.Size(sent) || !proto.Equal(&got, sent) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got.GetValue()), err)
		}
		data.Free()
	}
}
