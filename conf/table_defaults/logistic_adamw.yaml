defaults: [softmax_adamw]
