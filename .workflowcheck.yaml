# These are flagged only because reflection can reach the garbage collector's goroutines.
decls:
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  (*encoding/json.Encoder).Encode: false
  fmt.Fprintf: false
