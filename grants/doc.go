// Package grants holds what grantworker knows about events, and decides what
// each one deserves. It imports no driver and reaches no server.
//
// # Reading events
//
// [AppendMessage] turns a stream message into events, and [Decode] does the
// same for one JSON object. Neither fails: an event that cannot be understood
// comes back with its [Event.Flaw] set, because it still has to be parked.
//
// # Deciding
//
// [Rules.Needs] lists what must be read to decide some events, the store
// answers with [Facts], and [Plan.Decide] gives each event its [Verdict] while
// collecting what to write. Settling writes the plan. A preview throws it away.
package grants
