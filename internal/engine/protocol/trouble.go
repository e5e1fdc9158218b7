package protocol

import "time"

// LackType marks the error of an activity that its worker could not do, as its
// store or codec is failing. Nothing was sent, so it goes again at no cost.
const LackType = "PlaitLack"

// Undecoded begins the SDK's error for an activity whose input it could not decode.
const Undecoded = "unable to decode the activity function input payload"

// CodecFailing is what a run says of that. The codec's own words cannot be encoded, and stay out of history.
const CodecFailing = "the worker's payload codec is failing; see its log"

// StoreWait is how long a call that is not a read keeps trying to store its result.
const StoreWait = 24 * time.Hour

// HasCode reports whether the details of an application error of a type are a plait.Error.
func HasCode(errorType string) bool { return errorType == ErrorType || errorType == LackType }
