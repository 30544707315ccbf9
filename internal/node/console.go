package node

import "net/http"

func registerConsole(*http.ServeMux) {}
