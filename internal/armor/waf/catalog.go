// Package waf runs Google's preconfigured sets of signatures: rules of the OWASP Core Rule Set, in Coraza.
package waf

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
)

// MostSensitive is the highest paranoia level.
const MostSensitive = 4

// Set is a list of signatures against one kind of attack.
type Set struct {
	Name       string
	Signatures []Signature

	// The id of a rule of the Core Rule Set has these around its number. They are empty in a set of picked rules.
	prefix, suffix string
	helpers        []rule
}

// Signature is one rule.
type Signature struct {
	ID          string
	Sensitivity int
	rule        rule
}

// rule is a SecRule and those chained to it.
type rule struct {
	number, level int // a helper of other rules has no level
	text          string
	needsBody     bool
}

// families gives each kind of attack its file, and the versions in which Google has it.
var families = []struct {
	name, file string
	versions   []version
}{
	{"sqli", "942", everyVersion}, {"xss", "941", everyVersion}, {"lfi", "930", everyVersion}, {"rfi", "931", everyVersion},
	{"rce", "932", everyVersion}, {"methodenforcement", "911", everyVersion}, {"scannerdetection", "913", everyVersion},
	{"protocolattack", "921", everyVersion}, {"php", "933", everyVersion}, {"sessionfixation", "943", everyVersion},
	{"java", "944", everyVersion[1:]}, {"nodejs", "934", everyVersion[1:2]}, {"generic", "934", everyVersion[2:]},
}

type version struct{ inName, inID string }

var everyVersion = []version{{"", "v030001"}, {"-v33", "v030301"}, {"-v422", "v042200"}}

// encodedLookup finds Log4j's lookups in base 64, for which the Core Rule Set has no rule.
var encodedLookup = rule{number: 344228, needsBody: true, text: `SecRule ARGS|REQUEST_COOKIES|REQUEST_HEADERS "@rx (?i)\$\{(?:jndi|[^}]{0,15}\$\{)" "id:344228,phase:2,block,t:none,t:base64Decode"`}

// Sets returns every set, for reading. The rules are read at the first call.
var Sets = sync.OnceValue(func() (sets []*Set) {
	byNumber := map[int]rule{}
	for _, family := range families {
		rules := rulesOf(family.file)
		for _, r := range rules {
			byNumber[r.number] = r
		}
		if family.name == "nodejs" { // the rest of its file is for other platforms
			rules = slices.DeleteFunc(rules, func(r rule) bool { return r.number/10 != 93410 })
		}
		for _, v := range family.versions {
			stable := newSet("owasp-crs-"+v.inID+"-id", "-"+family.name, rules)
			canary := stable
			stable.Name, canary.Name = family.name+v.inName+"-stable", family.name+v.inName+"-canary"
			sets = append(sets, &stable, &canary)
		}
	}
	return append(sets,
		&Set{Name: "json-sqli-canary", Signatures: []Signature{{"owasp-crs-id942550-sqli", 2, byNumber[942550]}}},
		&Set{Name: "cve-canary", Signatures: []Signature{
			{"owasp-crs-v030001-id044228-cve", 1, byNumber[944150]}, {"owasp-crs-v030001-id144228-cve", 1, byNumber[944151]},
			{"owasp-crs-v030001-id244228-cve", 3, byNumber[944152]}, {"owasp-crs-v030001-id344228-cve", 3, encodedLookup},
		}})
})

func newSet(prefix, suffix string, rules []rule) Set {
	set := Set{prefix: prefix, suffix: suffix}
	for _, r := range rules {
		if r.level == 0 {
			set.helpers = append(set.helpers, r)
		} else {
			set.Signatures = append(set.Signatures, Signature{fmt.Sprint(prefix, r.number, suffix), r.level, r})
		}
	}
	return set
}

const rulesDirectory = "@owasp_crs"

// directivesOf returns the directives of a file of the Core Rule Set, each on one line.
func directivesOf(file string) (directives []string) {
	names, _ := fs.Glob(coreruleset.FS, rulesDirectory+"/REQUEST-"+file+"-*.conf")
	content, _ := fs.ReadFile(coreruleset.FS, names[0]) // it is built in
	var pending strings.Builder
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		line, continues := strings.CutSuffix(line, `\`)
		if pending.WriteString(line); !continues {
			directives = append(directives, pending.String())
			pending.Reset()
		}
	}
	return directives
}

func rulesOf(file string) (rules []rule) {
	head, paranoia := regexp.MustCompile(`"id:(\d+),phase:(\d)`), regexp.MustCompile(`tag:'paranoia-level/(\d)'`)
	for _, text := range directivesOf(file) {
		if !strings.HasPrefix(text, "SecRule ") || strings.Contains(text, "TX:DETECTION_PARANOIA_LEVEL") {
			continue
		}
		found := head.FindStringSubmatch(text)
		if found == nil {
			rules[len(rules)-1].text += "\n" + text
			continue
		}
		r := rule{text: text, needsBody: found[2] == "2"}
		r.number, _ = strconv.Atoi(found[1])
		if level := paranoia.FindStringSubmatch(text); level != nil {
			r.level, _ = strconv.Atoi(level[1])
		}
		rules = append(rules, r)
	}
	return rules
}

// exceptions are the Core Rule Set's own for well-known cookies, by the number of the rule.
var exceptions = sync.OnceValue(func() map[string][]string {
	all := map[string][]string{}
	for _, text := range directivesOf("999") {
		number := strings.Fields(text)[1]
		all[number] = append(all[number], text)
	}
	return all
})
