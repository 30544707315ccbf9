package node

import (
	"net/http"

	"turnout/internal/console"
)

func registerConsole(mux *http.ServeMux) { console.Register(mux) }
