// Asks for the page while the rest of the shell loads, unless that has been quicker. An address with a query may be a sign-in.
if (window.firstPage === undefined && localStorage.musterKey && !location.search) {
  window.firstPage = { address: location.href, reply: fetch(location.href, { headers: { "X-Muster-Key": localStorage.musterKey } }) };
}
