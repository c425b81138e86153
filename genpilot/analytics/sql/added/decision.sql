-- By its key a row finds its way back, however a spreadsheet has sorted or retyped it.
SELECT row, decision, key FROM shipped
