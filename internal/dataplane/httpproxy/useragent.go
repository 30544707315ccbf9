package httpproxy

import (
	"bytes"

	"turnout/internal/http1"
)

// agentClass is one of Google's names for a kind of client, and the words in a
// User-Agent that show it. Google publishes the names, but not its rules.
type agentClass struct {
	name  string
	signs [][]byte
}

func class(name, signs string) agentClass {
	return agentClass{name, bytes.Split([]byte(signs), []byte{','})}
}

// Agents claim to be one another, so the most particular come first.
var (
	devices = []agentClass{
		class("GAME_CONSOLE", "playstation,xbox,nintendo"),
		class("SMART_SPEAKER", "homepod,alexa,sonos"),
		class("SET_TOP_BOX", "roku,appletv,apple tv,crkey,; aft"),
		class("SMART_TV", "smart-tv,smarttv,hbbtv,googletv,android tv,bravia,web0s"),
		class("WEARABLE", "watchos,wear os,smartwatch"),
		class("TABLET", "ipad,tablet,kindle,silk/"),
		class("MOBILE", "mobi,iphone,ipod,blackberry,opera mini"),
		class("TABLET", "android"),
		class("DESKTOP", "windows nt,macintosh,x11"),
	}
	families = []agentClass{
		class("GOOGLE", "googlebot,adsbot-google,mediapartners-google"),
		class("OPERA", "opera"),
		class("MSIE", "msie,trident/"),
		class("BLACKBERRY", "blackberry"),
		class("DOCOMO", "docomo"),
		class("NETFRONT", "netfront"),
		class("NOKIA", "nokia"),
		class("OBIGO", "obigo"),
		class("OPENWAVE", "up.browser"),
		class("POLARIS", "polaris"),
		class("SEMC", "semc-browser"),
		class("TELECA", "teleca"),
		class("APPLEWEBKIT", "applewebkit"),
		class("APPLE", "cfnetwork,applecoremedia"),
		class("KHTML", "khtml"),
		class("GECKO", "gecko/"),
		class("MICROSOFT", "microsoft"),
	}
)

func classify(agent []byte, classes []agentClass, otherwise string) string {
	var space [512]byte
	text := http1.AppendLower(space[:0], agent[:min(len(agent), len(space))])
	for _, c := range classes {
		for _, sign := range c.signs {
			if bytes.Contains(text, sign) {
				return c.name
			}
		}
	}
	return otherwise
}
