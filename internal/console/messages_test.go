package console

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"turnout/internal/api"
)

// The type checker takes messages.js on trust, so this holds it to the API.
func TestTheScriptsReadOnlyFieldsThatTheAPISends(t *testing.T) {
	fields := map[string]map[string]bool{}
	for _, message := range []any{
		api.Session{}, api.Health{}, api.Topology{}, api.ServiceDetail{}, api.Application{}, api.Part{}, api.Source{}, api.Result{}, api.Commit{}, api.Node{},
		api.Totals{}, api.Traffic{}, api.Series{}, api.Logs{}, api.LogEntry{}, api.Explanation{}, api.Simulation{},
	} {
		collect(reflect.TypeOf(message), "", fields)
	}
	text, err := files.ReadFile("static/lib/messages.js")
	if err != nil {
		t.Fatal(err)
	}
	definitions := regexp.MustCompile(`(?s)@typedef \{(.*?)\}\} (\w+)\n`).FindAllStringSubmatch(string(text), -1)
	if len(definitions) != strings.Count(string(text), "@typedef") {
		t.Fatalf("only %d definitions could be read", len(definitions))
	}
	for _, definition := range definitions {
		for _, field := range regexp.MustCompile(`(\w+)\??:`).FindAllStringSubmatch(definition[1], -1) {
			if !fields[definition[2]][field[1]] {
				t.Errorf("api.%s has no field %q", definition[2], field[1])
			}
		}
	}
}

// collect notes the JSON names in each named struct. Those of an unnamed one count as its owner's.
func collect(of reflect.Type, owner string, fields map[string]map[string]bool) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || fields[of.Name()] != nil {
		return
	}
	if of.Name() != "" {
		owner, fields[of.Name()] = of.Name(), map[string]bool{}
	}
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[owner][name] = true
		collect(field.Type, owner, fields)
	}
}
