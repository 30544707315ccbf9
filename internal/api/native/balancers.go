package native

var consoleRoutes = map[string]route{}
