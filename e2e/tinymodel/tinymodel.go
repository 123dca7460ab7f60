// Package tinymodel writes a model that real servers load, and that has learnt nothing: a one-layer llama
// in GGUF whose weights make it say the same pieces after any prompt.
package tinymodel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

const (
	width     = 32
	alignment = 32
	space     = "\u2581"
	endOfTurn = "<|im_end|>"
)

// GGUF's kinds of token.
const (
	normal int32 = iota + 1
	unknown
	control
	userDefined
	_
	rawByte
)

type vocabulary struct {
	tokens []string
	kinds  []int32
}

func (v *vocabulary) add(kind int32, tokens ...string) {
	v.tokens, v.kinds = append(v.tokens, tokens...), append(v.kinds, slices.Repeat([]int32{kind}, len(tokens))...)
}

// newVocabulary joins up to three letters, so that a prompt has about as many tokens as with a real model.
func newVocabulary() *vocabulary {
	v := &vocabulary{}
	v.add(unknown, "<unk>")
	v.add(control, "<s>", "<|im_start|>", endOfTurn)
	v.add(userDefined, "<tool_call>", "</tool_call>")
	for b := range 256 {
		v.add(rawByte, fmt.Sprintf("<0x%02X>", b))
	}
	letters := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	starts := append([]string{space, `"`}, letters...)
	v.add(normal, starts...)
	for _, a := range starts {
		for _, b := range letters {
			v.add(normal, a+b)
			for _, c := range letters {
				v.add(normal, a+b+c)
			}
		}
	}
	return v
}

// GGUF returns a model that says the pieces, none twice, and ends its turn. Each token's embedding points at
// the next, and the layer between adds nothing.
func GGUF(chatTemplate string, pieces ...string) []byte {
	v := newVocabulary()
	var chain []int
	for _, piece := range append(pieces, endOfTurn) {
		if piece = strings.ReplaceAll(piece, " ", space); !slices.Contains(v.tokens, piece) {
			v.add(normal, piece)
		}
		chain = append(chain, slices.Index(v.tokens, piece))
	}
	size := len(v.tokens)
	embedding, output := make([]float32, size*width), make([]float32, size*width)
	for token := range size {
		embedding[token*width+slices.Index(chain[:len(pieces)], token)+1] = 1
	}
	for step, token := range chain {
		output[token*width+step] = 10
	}

	var f file
	f.describe(v, chatTemplate)
	f.tensor("token_embd", embedding, width, uint64(size))
	f.tensor("output", output, width, uint64(size))
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		f.tensor(name, slices.Repeat([]float32{1}, width), width)
	}
	for name := range strings.FieldsSeq("attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down") {
		f.tensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	var out bytes.Buffer
	put(&out, []byte("GGUF"), uint32(3), f.tensors, f.keys, f.header.Bytes())
	put(&out, make([]byte, -out.Len()&(alignment-1)), f.data.Bytes())
	return out.Bytes()
}

type file struct {
	header, data  bytes.Buffer
	keys, tensors uint64
}

func (f *file) describe(v *vocabulary, chatTemplate string) {
	// GGUF's kinds of value.
	const whole, signed, float, boolean, text, list uint32 = 4, 5, 6, 7, 8, 9
	key := func(name string, value ...any) {
		f.keys++
		put(&f.header, append([]any{name}, value...)...)
	}
	key("general.architecture", text, "llama")
	key("general.file_type", whole, uint32(0))
	for name, n := range map[string]int{
		"context_length": 1 << 17, "embedding_length": width, "block_count": 1, "feed_forward_length": width, "vocab_size": len(v.tokens),
		"attention.head_count": 1, "attention.head_count_kv": 1, "rope.dimension_count": width,
	} {
		key("llama."+name, whole, uint32(n))
	}
	key("llama.attention.layer_norm_rms_epsilon", float, float32(1e-5))
	key("tokenizer.chat_template", text, chatTemplate)
	key("tokenizer.ggml.model", text, "llama")
	key("tokenizer.ggml.tokens", list, text, uint64(len(v.tokens)))
	for _, token := range v.tokens {
		put(&f.header, token)
	}
	key("tokenizer.ggml.scores", list, float, uint64(len(v.tokens)), make([]float32, len(v.tokens)))
	key("tokenizer.ggml.token_type", list, signed, uint64(len(v.tokens)), v.kinds)
	for name, token := range map[string]string{"unknown": "<unk>", "bos": "<s>", "eos": endOfTurn} {
		key("tokenizer.ggml."+name+"_token_id", whole, uint32(slices.Index(v.tokens, token)))
	}
	key("tokenizer.ggml.add_bos_token", boolean, false)
	key("tokenizer.ggml.add_space_prefix", boolean, false)
}

// tensor needs no padding, since each size is a multiple of the alignment.
func (f *file) tensor(name string, weights []float32, shape ...uint64) {
	const float32Kind = uint32(0)
	f.tensors++
	put(&f.header, name+".weight", uint32(len(shape)), shape, float32Kind, uint64(f.data.Len()))
	put(&f.data, weights)
}

func put(out *bytes.Buffer, values ...any) {
	for _, value := range values {
		if s, ok := value.(string); ok {
			put(out, uint64(len(s)), []byte(s))
		} else if err := binary.Write(out, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}
