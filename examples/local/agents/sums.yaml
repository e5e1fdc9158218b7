# A very small model does best with one tool, no sampling, and an example of an answer.
description: Does arithmetic, on whichever model llama.cpp serves.
model: llamacpp/default
builtin: [calculator]
planner: {temperature: 0}
joiner:
  temperature: 0
  examples:
    - |
      Step 1, calculator: <result>42</result>
      Action: Finish(It is 42.)
