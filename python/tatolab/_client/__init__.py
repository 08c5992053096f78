"""`tatolab.connect()`: an ordinary program's way in. Each link that it makes is a connection of its own."""
