name: defaults
band: sem
width: 5
