package ui

func overviewPages() []page {
	return []page{{Path: "/ui/{$}", Allow: anybody, Show: show("overview", readOverview)}}
}

func readOverview(v *visit) (struct{}, error) {
	if !v.has(nomadFace) {
		return struct{}{}, movedTo("/ui/services")
	}
	return struct{}{}, movedTo("/ui/jobs")
}
