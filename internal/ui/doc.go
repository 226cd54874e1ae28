// Package ui is the web UI: pages that a server draws from its state, and forms that call the APIs.
//
// # The way of a page
//
// Any URL under /ui gives the same shell, which holds no data. Its script asks for that URL again, with
// the browser's key (see session.go), and the agent forwards that to a server like any other route. The
// script then keeps a blocking query open, and morphs the document whenever something that the page read
// has changed.
//
// # To add a page
//
// Write a row as in jobs.go, add its list to pages in page.go, and define its template in a file of
// templates/. navigation.go has the menu, and search.go the palette's sources.
//
//   - Allow names the API call whose callers may see the page: like(nomad("GET /v1/nodes")), or consul(...)
//     for the other face. That route's own gate decides. Where the API filters rows, so must the page,
//     by asking v.Grant or v.Consul.
//   - Show fills in v.Head and returns the template's data. What it reads of v.State makes the page live;
//     what a template reads later does not. Before reading thousands of keys, Watch their table and read
//     v.State.Unwatched().
//   - v.Ask reads from the API as the user, for what is not in the state. Every says how often to look again.
//   - listing.go has filters and paging, parts.go marks, bars and buttons, and templates/parts.html draws them.
//
// # To add an action
//
// One that is a single call is a button: v.offer puts it in the page's head, and v.allowed prepares it
// for a row, if the token may make the call. One with fields is a row in forms (form.go) and a
// <form action="/ui/do/NAME">, perhaps in a <dialog> that a button opens. Its handler makes API calls as
// the user, so it needs no gate of its own. An element of class "result" in the form gets its error or
// its template. A form that has been typed in, and an open dialog, are left alone by live updates, so a
// hidden field keeps the index at which the editing began. One marked data-precious asks before it is left.
//
// An editor sends that index along, and answers a mismatch with a conflict (draft.go). Such a form is also
// left alone while it has the focus, and stays when its page would no longer have it. A value that a text
// area would change goes through spellValue.
//
// # Scripts and styles
//
// The policy allows nothing inline, not even a style attribute: use the classes of assets/style.css, and
// SVG for sizes. An element <muster-NAME> loads assets/widgets/NAME.js, which defines it and owns its
// children, none of which may have an id. Icons are the symbols of assets/vendor/lucide.svg.
//
// # To test
//
// test/ui_browser_test.go drives Chromium, and fails a test at any error in the console. If
// MUSTER_SCREENSHOTS names a folder, each call of shoot leaves pictures there: light, dark and narrow.
package ui
