package native

var explainRoutes = map[string]route{}
