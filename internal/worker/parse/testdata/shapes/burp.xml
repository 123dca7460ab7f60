<?xml version="1.0"?>
<!DOCTYPE issues [<!ENTITY kept "Kept to the team.">]>
<issues burpVersion="2026.1"><issue><serialNumber>501</serialNumber><name>Names climb out</name>
<host ip="192.0.2.1">https://pages.example.com</host><path><![CDATA[/page]]></path>
<issueDetail><![CDATA[<code>open_page</code> trusts the name.]]></issueDetail><severity>&kept;</severity>
<requestresponse><request base64="true">R0VUIC9wYWdlP249Li4veCBIVFRQLzEuMQ==</request></requestresponse></issue></issues>
