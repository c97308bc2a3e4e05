preset: quick
studies: [mine]
