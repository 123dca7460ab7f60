package compose

import (
	"reflect"

	"triagebox/internal/advisory"
	"triagebox/internal/secret"
	"triagebox/internal/text"
)

const maxOutputSize = 16 << 10

// Redact returns the advisory as it may be published. It shares no memory with a.
func Redact(a *advisory.Advisory, secrets secret.Set) *advisory.Advisory {
	clean := *a
	// Redact before shortening, which could cut a secret in two and leave a part unrecognised.
	rewrite(reflect.ValueOf(&clean).Elem(), func(s string) string { return s })
	eachRun(&clean, func(r *advisory.Run) { r.Output = text.Strip(r.Output) })
	rewrite(reflect.ValueOf(&clean).Elem(), secrets.Redact)
	eachRun(&clean, func(r *advisory.Run) { r.Output = text.Shorten(r.Output, maxOutputSize/2, maxOutputSize/2) })
	return &clean
}

func eachRun(a *advisory.Advisory, change func(*advisory.Run)) {
	for _, f := range a.Findings() {
		if r := f.Reproduction; r != nil {
			for _, run := range []*advisory.Run{r.Before, r.After, r.Failed} {
				if run != nil {
					change(run)
				}
			}
		}
	}
}

// rewrite replaces every string under v, copying what it passes through. Going by reflection means
// that a field added later can't escape redaction.
func rewrite(v reflect.Value, change func(string) string) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(change(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), change)
		}
	case kind == reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		v.Set(clone)
		rewrite(v.Elem(), change)
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), change)
		}
	}
}
