defaults: [table_softmax_adamw]
